//! What waits for the journal's next commit, or for a commit to reach the disk.

use std::collections::VecDeque;

use parhive_core::Error;
use parhive_core::model::JobId;
use parhive_core::queue::Effect;
use parhive_protocol::cluster::Reply;
use parhive_protocol::membership::ToMember;
use tokio::sync::{mpsc, oneshot};

/// What waits until all before it is durable.
pub enum Receipt {
    Reply(oneshot::Sender<Reply>, Box<Reply>),
    Stored(mpsc::UnboundedSender<ToMember>, u64),
    RemoveBlobs(JobId),
}

#[derive(Default)]
pub struct Commits {
    /// The failure that dooms the open transaction.
    pub failure: Option<Error>,
    pub unsent: Vec<Effect>,
    pub uncommitted: Vec<Receipt>,
    /// Each with the number of the commit that it waits for.
    pub unsynced: VecDeque<(u64, Receipt)>,
    pub made: u64,
    pub synced: u64,
}

impl Commits {
    /// Receipts for nodes hold nobody up.
    pub fn is_awaited(&self) -> bool {
        self.unsynced.iter().any(|(_, receipt)| matches!(receipt, Receipt::Reply(..)))
    }
}

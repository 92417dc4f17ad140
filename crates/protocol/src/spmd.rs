//! Between the workers of one spmd block or communicating job. Ranks count from 0.

use parhive_core::model::TaskId;

use crate::NodeEndpoint;
pub use crate::proto::content_envelope::Body as Content;
pub use crate::proto::{
    BlockedReceive, CollectiveCall, ContentEnvelope, MailboxAddress, MessageCounts, MessageRoute,
    SpmdGroup, SpmdMessage, WaitReport,
};

impl SpmdGroup {
    /// The group for task `own` of an spmd job, given all the job's tasks with their nodes.
    pub fn of_job(
        own: TaskId,
        tasks: &[(TaskId, &String)],
        endpoint: impl Fn(&str) -> NodeEndpoint,
    ) -> Self {
        let address = |&(mailbox, node): &(TaskId, &String)| MailboxAddress {
            node: node.clone(),
            endpoint: endpoint(node),
            mailbox,
        };
        let rank = tasks.partition_point(|task| task.0 < own) as u32;
        Self { block: 1, rank, addresses: tasks.iter().map(address).collect() }
    }
}

parhive_core::envelope!(Content in ContentEnvelope);

//! What one worker knows of its block. No I/O.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use parhive_core::Error;
use parhive_protocol::spmd::{Company, Content, Round, Standing, Wait};
use parhive_transport::Parked;

use crate::deadlock_detector::{Referee, Ruling};
use crate::inbox::{Label, Shelf};

/// A send does not wait while its receiver has less than this of the sender's still to take.
pub const WINDOW: u64 = 1 << 30;
/// What has been taken is reported in pieces of this cost.
const CREDIT: u64 = WINDOW / 16;
const MOST_LETTERS: u64 = 1 << 16;

pub fn cost_of(bytes: u64) -> u64 {
    bytes.max(WINDOW / MOST_LETTERS)
}

pub struct Item {
    pub value: Parked,
    pub cost: u64,
    pub round: Option<Round>,
}

/// With one other worker.
#[derive(Default)]
struct Account {
    /// What it has been sent, and is not known to have taken.
    unpaid: u64,
    /// What has been taken of its letters, and it has not been told of.
    owed: u64,
}

pub struct Desk {
    pub company: Company,
    pub shelf: Shelf<Item>,
    /// With no wait.
    standing: Standing,
    accounts: BTreeMap<u32, Account>,
    /// Counts the letters that can end a wait.
    pub arrivals: u64,
    pub verdict: Option<Error>,
    pub is_dismissed: bool,
    /// On the first worker, of messages that nobody received.
    pub warning: Option<Error>,
    referee: Referee,
    /// Letters with no value that are due, each with its receiver.
    pub unsent: Vec<(u32, Content)>,
}

impl Desk {
    pub fn new(company: Company) -> Self {
        Self {
            referee: Referee::new(company.addresses.len() as u32),
            company,
            shelf: Shelf::new(),
            standing: Standing::default(),
            accounts: BTreeMap::new(),
            arrivals: 0,
            verdict: None,
            is_dismissed: false,
            warning: None,
            unsent: Vec::new(),
        }
    }

    pub fn standing(&self, wait: Option<Wait>) -> Content {
        Content::Standing(Standing { wait, ..self.standing.clone() }.into())
    }

    pub fn begin_round(&mut self, name: String) -> Round {
        let Standing { round, digest, .. } = &mut self.standing;
        *digest = BuildHasherDefault::<DefaultHasher>::default().hash_one((*digest, &name));
        *round = Round { number: round.number + 1, name };
        round.clone()
    }

    /// Lets the block go on after a verdict.
    pub fn pardon(&mut self) {
        (self.verdict, self.referee) = (None, Referee::new(self.company.addresses.len() as u32));
    }

    pub fn has_room_at(&self, to: u32) -> bool {
        self.accounts.get(&to).is_none_or(|it| it.unpaid < WINDOW + CREDIT)
    }

    pub fn note_sent(&mut self, to: u32, content: &Content, bytes: u64) {
        let tally = self.standing.tallies.entry(to).or_default();
        tally.posted += u64::from(matches!(content, Content::Message(_)));
        tally.sent += 1;
        self.accounts.entry(to).or_default().unpaid += cost_of(bytes);
    }

    pub fn note_taken(&mut self, from: u32, item: &Item) {
        let (tally, account) = (
            self.standing.tallies.entry(from).or_default(),
            self.accounts.entry(from).or_default(),
        );
        tally.taken += u64::from(item.round.is_none());
        account.owed += item.cost;
        if account.owed >= CREDIT {
            tally.sent += 1;
            self.unsent.push((from, Content::Credit(std::mem::take(&mut account.owed))));
        }
    }

    pub fn sort(&mut self, from: u32, content: Content, value: Parked, cost: u64) {
        match content {
            Content::Message(tag) => {
                self.shelf.put(from, Label::Tag(tag), Item { value, cost, round: None })
            }
            Content::Share(round) => {
                self.shelf.put(from, Label::Share, Item { value, cost, round: Some(round) })
            }
            Content::Credit(paid) => {
                let account = self.accounts.entry(from).or_default();
                account.unpaid = account.unpaid.saturating_sub(paid);
            }
            Content::Standing(standing) => return self.judge(from, *standing),
            Content::Verdict(error) => return self.verdict = self.verdict.take().or(Some(error)),
            Content::Dismissal(()) => return self.is_dismissed = true,
        }
        self.standing.tallies.entry(from).or_default().arrived += 1;
        self.arrivals += 1;
    }

    fn judge(&mut self, from: u32, standing: Standing) {
        match self.referee.hear(from, standing) {
            Some(Ruling::Fault(rank, error)) => self.unsent.push((rank, Content::Verdict(error))),
            Some(Ruling::Over(warning)) => {
                let all = 0..self.company.addresses.len() as u32;
                self.unsent.extend(all.map(|rank| (rank, Content::Dismissal(()))));
                self.warning = warning;
            }
            None => {}
        }
    }
}

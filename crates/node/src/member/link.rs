//! One connection of a node to its manager.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use parhive_protocol::membership::{FromMember, HEARTBEATS, ToMember, ToMemberEnvelope};
use parhive_transport::{Channel, Incoming, Outgoing};
use tokio::time::timeout;

use super::Member;
use crate::tasks::Report;

const FIRST_WORD: Duration = Duration::from_secs(30);
const MOST_AT_ONCE: usize = 64;

/// Of the reports on this connection.
#[derive(Default)]
struct Tally {
    sent: Cell<u64>,
    stored: Cell<u64>,
}

/// Ends well once the node has left.
pub async fn serve(
    member: &Member,
    Channel { mut incoming, mut outgoing, .. }: Channel,
) -> io::Result<()> {
    let ToMemberEnvelope { body } = timeout(FIRST_WORD, incoming.receive()).await??;
    let Some(ToMember::Welcome(milliseconds)) = body else {
        return Err(io::Error::other("it did not welcome this node"));
    };
    let (silence, tally) = (Duration::from_millis(milliseconds), Tally::default());
    member.beat.set(silence / HEARTBEATS);
    tokio::select! {
        failed = listen(member, &mut incoming, &tally, silence) => return failed,
        left = speak(member, &mut outgoing, &tally) => left?,
    }
    // The manager closes the connection once it has heard.
    while timeout(silence, incoming.piece()).await.is_ok_and(|piece| piece.is_ok()) {}
    Ok(())
}

async fn listen(
    member: &Member,
    incoming: &mut Incoming,
    tally: &Tally,
    silence: Duration,
) -> io::Result<()> {
    let reports = &member.tasks.reports;
    loop {
        let ToMemberEnvelope { body } = timeout(silence, incoming.receive()).await??;
        if matches!(body, Some(ToMember::Stored(_) | ToMember::Heartbeat(()) | ToMember::Start(_)))
        {
            member.backoff.borrow_mut().reset();
        }
        match body {
            Some(ToMember::Stored(count)) => {
                let count = count.clamp(tally.stored.get(), tally.sent.get());
                reports.kept.borrow_mut().drain(..(count - tally.stored.replace(count)) as usize);
                reports.added.notify_one();
            }
            Some(message) => member.obey(message),
            None => {}
        }
    }
}

async fn speak(member: &Member, outgoing: &mut Outgoing, tally: &Tally) -> io::Result<()> {
    let beat = member.beat.get();
    let reports = &member.tasks.reports;
    let (mut told, mut last_word) = (None, tokio::time::Instant::now());
    loop {
        let mut batch = Vec::new();
        // It comes first, so that a task that is given back is not sent here again.
        if let roster = Some(member.roster())
            && told != roster
        {
            batch.extend(roster.clone().map(FromMember::Roster));
            told = roster;
        }
        batch.extend(member.findings.take().into_iter().map(FromMember::Findings));
        let unsent = (tally.sent.get() - tally.stored.get()) as usize;
        for report in reports.kept.borrow().range(unsent..).take(MOST_AT_ONCE).cloned() {
            tally.sent.update(|sent| sent + 1);
            batch.push(match report {
                Report::Printed(output) => FromMember::Printed(output),
                Report::Ended(outcome, _) => FromMember::Ended(outcome),
            });
        }
        if batch.is_empty() {
            if member.is_done() {
                return outgoing.send(&FromMember::Leaving(()).sealed()).await;
            } else if tokio::time::timeout_at(last_word + beat, reports.added.notified())
                .await
                .is_ok()
            {
                continue;
            }
            batch.push(FromMember::Heartbeat(()));
        }
        outgoing.send_all(&batch.into_iter().map(FromMember::sealed).collect::<Vec<_>>()).await?;
        last_word = tokio::time::Instant::now();
    }
}

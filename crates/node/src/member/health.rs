//! What a node tells its manager of its memory, its workers and its neighbours.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use parhive_wire::message::membership::{Door, Examination, Findings};
use tokio::task::spawn_local;

use super::Member;
use crate::observed;

const MEMORY_LOOK: Duration = Duration::from_millis(250);

impl Member {
    pub(super) async fn watch_memory(&self) -> Infallible {
        // An allocation's memory is the scheduler's to keep free.
        if self.tenure.is_some() {
            let _lookout = observed::lookout::open(format!("{} in an allocation", self.hello.name));
            return std::future::pending().await;
        }
        loop {
            let shortage = observed::shortage(self.hello.traits.memory);
            if self.shortage.replace(shortage) != shortage {
                self.tasks.reports.added.notify_one();
            }
            tokio::time::sleep(MEMORY_LOOK).await;
        }
    }

    pub(super) fn examine(&self, Examination { number, doors }: Examination) {
        let knock = |(node, door): (String, Door)| {
            spawn_local(async move {
                let failure = door.knock(&node).await.err();
                (node, failure.unwrap_or_default())
            })
        };
        let begun: Vec<_> = doors.into_iter().map(knock).collect();
        let (tasks, findings) = (self.tasks.clone(), self.findings.clone());
        spawn_local(async move {
            let mut knocks = BTreeMap::new();
            for knock in begun {
                knocks.extend(knock.await.ok());
            }
            findings.borrow_mut().push(Findings {
                number,
                knocks,
                ..observed::findings(String::new())
            });
            tasks.reports.added.notify_one();
        });
    }
}

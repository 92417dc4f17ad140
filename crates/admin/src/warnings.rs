//! Collects the client's warnings for the request or sample that caused them.

use std::cell::RefCell;

use parhive_core::Error;
use parhive_interp::host::Host;

thread_local! {
    static COLLECTED: RefCell<Vec<Error>> = const { RefCell::new(Vec::new()) };
}

pub struct WarningCollector;

impl Host for WarningCollector {
    fn interrupted(&self) -> bool {
        false
    }

    /// The client prints only during a wait, and the server never waits for a job.
    fn print(&self, _: bool, _: &[u8]) {}

    fn warn(&self, warning: Error) {
        COLLECTED.with_borrow_mut(|collected| collected.push(warning));
    }
}

pub fn during<T>(work: impl FnOnce() -> T) -> (T, Vec<Error>) {
    let outer = COLLECTED.take();
    (work(), COLLECTED.replace(outer))
}

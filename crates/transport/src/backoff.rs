//! The delays between tries to reconnect: exponential back-off with jitter.
//!
//! Each caller chooses its longest delay, and keeps its own deadline and its own way to be
//! interrupted. The jitter keeps the nodes of a restarted manager from all returning at once.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const MAX_FIRST_DELAY: Duration = Duration::from_millis(50);

pub struct Backoff {
    max_delay: Duration,
    delays: ExponentialBackoff,
}

impl Backoff {
    /// The delays double until they lie between half of `max_delay` and all of it.
    pub fn up_to(max_delay: Duration) -> Self {
        // backon adds its jitter after it has applied the limit, and so can double a delay.
        let delays = ExponentialBuilder::new()
            .with_min_delay(MAX_FIRST_DELAY / 2)
            .with_max_delay(max_delay / 2)
            .with_jitter()
            .without_max_times()
            .build();
        Self { max_delay, delays }
    }

    pub fn next_delay(&mut self) -> Duration {
        self.delays.next().map_or(self.max_delay, |delay| delay.min(self.max_delay))
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next_delay()).await;
    }

    /// Starts again from the shortest delay. Call it once a connection has done useful work, so
    /// that a peer which accepts and then hangs up is still backed off from.
    pub fn reset(&mut self) {
        *self = Self::up_to(self.max_delay);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_the_limit_with_jitter_and_start_again_after_a_reset() {
        let limit = Duration::from_secs(2);
        let mut backoff = Backoff::up_to(limit);
        let delays: Vec<_> = (0..100).map(|_| backoff.next_delay()).collect();
        assert!(delays[0] <= MAX_FIRST_DELAY && delays[0] < delays[2] && delays[2] < delays[4]);
        assert!(delays[10..].iter().all(|delay| (limit / 2..=limit).contains(delay)));
        assert!(delays[10..].iter().any(|delay| *delay != delays[10]));
        backoff.reset();
        assert!(backoff.next_delay() <= MAX_FIRST_DELAY);
    }

    #[test]
    fn a_low_limit_applies_to_the_first_delay_too() {
        let limit = Duration::from_millis(20);
        assert!(Backoff::up_to(limit).next_delay() <= limit);
    }
}

//! Waits for descriptors and timers. Readiness is level-triggered, and a timeout of `None` never
//! expires.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

/// What to wait for. An error or a hang-up always counts as ready.
#[derive(Clone, Copy)]
pub enum Interest {
    Nothing,
    Read,
    Write,
    ReadOrWrite,
}

impl Interest {
    fn poll_flags(self) -> PollFlags {
        match self {
            Self::Nothing => PollFlags::empty(),
            Self::Read => PollFlags::IN,
            Self::Write => PollFlags::OUT,
            Self::ReadOrWrite => PollFlags::IN | PollFlags::OUT,
        }
    }

    fn epoll_flags(self) -> EventFlags {
        match self {
            Self::Nothing => EventFlags::empty(),
            Self::Read => EventFlags::IN,
            Self::Write => EventFlags::OUT,
            Self::ReadOrWrite => EventFlags::IN | EventFlags::OUT,
        }
    }
}

fn timespec(timeout: Option<Duration>) -> Option<Timespec> {
    timeout?.try_into().ok()
}

/// Waits until any source is ready, and says which are. A signal ends the wait with `Interrupted`.
pub fn wait<const N: usize>(
    sources: [(BorrowedFd, Interest); N],
    timeout: Option<Duration>,
) -> io::Result<[bool; N]> {
    let mut sources =
        sources.map(|(source, interest)| PollFd::from_borrowed_fd(source, interest.poll_flags()));
    poll(&mut sources, timespec(timeout).as_ref())?;
    Ok(sources.map(|source| !source.revents().is_empty()))
}

/// As [`wait`], but it starts again after a signal.
pub fn wait_through_signals<const N: usize>(
    sources: [(BorrowedFd, Interest); N],
    timeout: Option<Duration>,
) -> io::Result<[bool; N]> {
    loop {
        match wait(sources, timeout) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            ready => return ready,
        }
    }
}

/// A lasting set of sources, each with a key. One thread may change it while another waits. It is
/// readable while any of its sources is ready, so it can be a source of another.
pub struct Poller(OwnedFd);

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    pub fn add(&self, source: impl AsFd, key: u64, interest: Interest) -> io::Result<()> {
        Ok(epoll::add(&self.0, source, EventData::new_u64(key), interest.epoll_flags())?)
    }

    pub fn modify(&self, source: impl AsFd, key: u64, interest: Interest) -> io::Result<()> {
        Ok(epoll::modify(&self.0, source, EventData::new_u64(key), interest.epoll_flags())?)
    }

    pub fn remove(&self, source: impl AsFd) -> io::Result<()> {
        Ok(epoll::delete(&self.0, source)?)
    }

    /// Waits until any source is ready, and calls `on_ready` with the keys of up to 64 that are. A
    /// signal ends the wait early, with no call.
    pub fn wait(&self, timeout: Option<Duration>, mut on_ready: impl FnMut(u64)) {
        let mut space = [MaybeUninit::uninit(); 64];
        if let Ok((events, _)) = epoll::wait(&self.0, &mut space, timespec(timeout).as_ref()) {
            events.iter().for_each(|event| on_ready({ event.data }.u64()));
        }
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A source that is readable from when it expires until it is set again.
pub struct Timer(OwnedFd);

impl Timer {
    pub fn new() -> io::Result<Self> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        Ok(Self(timerfd_create(TimerfdClockId::Monotonic, flags)?))
    }

    /// Makes it expire once, after `delay`. A delay of zero stops it instead.
    pub fn set(&self, delay: Duration) -> io::Result<()> {
        let it_value = Timespec::try_from(delay).map_err(io::Error::other)?;
        let setting = Itimerspec { it_interval: Timespec::default(), it_value };
        Ok(timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &setting).map(drop)?)
    }
}

impl AsFd for Timer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

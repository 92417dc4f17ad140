//! The faults, and their schedule: rounds of a few, which overlap.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::site::{DESK, HEAD, NODE_TIMEOUT, Site};
use crate::sandbox::{command_line, kill};

/// Each number is a machine's, unless it has a name.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    KillWorker { node: usize, pick: usize },
    FreezeWorker { node: usize, pick: usize },
    KillService(usize),
    FreezeService(usize),
    KillClient { pick: usize },
    FreezeClient { pick: usize },
    PullCable(usize),
    DropOneWay { from: usize, to: usize },
    FillDisk(usize),
    StepClock { machine: usize, seconds: i64 },
}

type Remedy = Box<dyn FnOnce(&mut Site)>;

fn signal(processes: Vec<u32>, pick: usize, signal: Signal) -> Option<Remedy> {
    let process = *processes.get(pick % processes.len().max(1))?;
    kill(process, signal);
    Some(Box::new(move |_| {
        if signal == Signal::STOP {
            kill(process, Signal::CONT)
        }
    }))
}

impl Fault {
    pub fn name(self) -> &'static str {
        match self {
            Self::KillWorker { .. } => "killed worker",
            Self::FreezeWorker { .. } => "frozen worker",
            Self::KillService(HEAD) => "killed manager",
            Self::FreezeService(HEAD) => "frozen manager",
            Self::KillService(_) => "killed node",
            Self::FreezeService(_) => "frozen node",
            Self::KillClient { .. } => "killed client",
            Self::FreezeClient { .. } => "frozen client",
            Self::PullCable(_) => "partition",
            Self::DropOneWay { .. } => "one-way partition",
            Self::FillDisk(_) => "full disk",
            Self::StepClock { .. } => "stepped clock",
        }
    }

    /// Returns what ends it, or nothing if it found no victim.
    pub fn inflict(self, site: &mut Site) -> Option<Remedy> {
        // Templates are among the workers, and a pool's gateway among the clients.
        let with = |machine: usize, words: &str| {
            let mut found = site.machines[machine].processes();
            let is_wanted = |line: String| line.contains(words) && !line.starts_with("sh ");
            found.retain(|&it| is_wanted(command_line(it)));
            found
        };
        match self {
            Self::KillWorker { node, pick } => signal(with(node, "octave-cli"), pick, Signal::KILL),
            Self::FreezeWorker { node, pick } => {
                signal(with(node, "octave-cli"), pick, Signal::STOP)
            }
            Self::FreezeService(machine) => signal(with(machine, " start "), 0, Signal::STOP),
            Self::FreezeClient { pick } => signal(with(DESK, ""), pick, Signal::STOP),
            Self::KillClient { pick } => {
                site.may_have_lost_a_client = true;
                signal(with(DESK, ""), pick, Signal::KILL)
            }
            Self::KillService(machine) => {
                let _ = signal(with(machine, " start "), 0, Signal::KILL)?;
                site.bury_service(machine);
                Some(Box::new(move |site| site.try_service(machine)))
            }
            Self::PullCable(machine) => {
                site.machines[machine].connect(false);
                Some(Box::new(move |site| site.machines[machine].connect(true)))
            }
            Self::DropOneWay { from, to } => {
                // Its packets go to a card that is not there.
                let entry = format!("{} dev eth0", site.machines[to].address());
                let nobody = "lladdr 02:00:00:00:00:01 nud permanent";
                site.machines[from].as_root(&format!("ip neighbour replace {entry} {nobody}"));
                let forget = format!("ip neighbour flush to {entry} nud all");
                Some(Box::new(move |site| drop(site.machines[from].as_root(&forget))))
            }
            Self::FillDisk(machine) => {
                let path = site.machines[machine].path("filler");
                let mut filler = File::options().create(true).append(true).open(&path).ok()?;
                while filler.write_all(&[1; 1 << 16]).is_ok() {}
                Some(Box::new(move |_| drop(fs::remove_file(path))))
            }
            Self::StepClock { machine, seconds } => {
                site.step_clock(machine, seconds);
                Some(Box::new(|_| ()))
            }
        }
    }
}

/// Each fault with its start and its end.
pub type Round = Vec<(Fault, Duration, Duration)>;

pub struct Schedule {
    random: fastrand::Rng,
    /// Kinds are dealt as cards are, so a short run has them all.
    kinds: Vec<u8>,
}

impl Schedule {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), kinds: Vec::new() }
    }

    fn next_fault(&mut self) -> Fault {
        let random = &mut self.random;
        if self.kinds.is_empty() {
            self.kinds.extend(0..12);
            random.shuffle(&mut self.kinds);
        }
        let (machine, node, pick) = (random.usize(..4), random.usize(2..4), random.usize(..60));
        match self.kinds.pop().unwrap() {
            0 => Fault::KillWorker { node, pick },
            1 => Fault::FreezeWorker { node, pick },
            2 => Fault::KillService(HEAD),
            3 => Fault::FreezeService(HEAD),
            4 => Fault::KillService(node),
            5 => Fault::FreezeService(node),
            6 => Fault::KillClient { pick },
            7 => Fault::FreezeClient { pick },
            8 => Fault::PullCable(machine),
            9 => Fault::DropOneWay { from: machine, to: (machine + random.usize(1..4)) % 4 },
            10 => Fault::FillDisk(random.usize(HEAD..4)),
            _ => Fault::StepClock { machine, seconds: random.i64(-100_000..100_000) },
        }
    }

    pub fn next_round(&mut self) -> Round {
        let one = |this: &mut Self| {
            let start = Duration::from_millis(this.random.u64(..600));
            // Some outlast the time for which a silent node or client is waited for.
            let longest = if this.random.u8(..6) == 0 { 2 * NODE_TIMEOUT * 1000 } else { 800 };
            (this.next_fault(), start, start + Duration::from_millis(this.random.u64(1..longest)))
        };
        (0..self.random.usize(1..=6)).map(|_| one(self)).collect()
    }
}

/// Returns the names of the faults that found a victim.
pub fn play(round: &Round, site: &mut Site) -> Vec<&'static str> {
    let numbered = round.iter().enumerate();
    let mut moments: Vec<_> = numbered.flat_map(|(k, it)| [(it.1, k), (it.2, k)]).collect();
    moments.sort();
    let mut remedies: Vec<Option<Remedy>> = round.iter().map(|_| None).collect();
    let (began, mut names) = (Instant::now(), Vec::new());
    for (time, k) in moments {
        std::thread::sleep(time.saturating_sub(began.elapsed()));
        let (fault, start, _) = round[k];
        if time == start {
            remedies[k] = fault.inflict(site).inspect(|_| names.push(fault.name()));
        } else if let Some(remedy) = remedies[k].take() {
            remedy(site);
        }
    }
    names
}

//! The block that this process's code is in, and what the code can do there. Outside any block it is
//! a team of one.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use parhive_core::model::Frame;
use parhive_core::{Error, Result, units};
use parhive_protocol::spmd::{Address, Company, Content, Round, Wait};
use parhive_transport::shared_stack::Work;
use parhive_transport::{Parked, Payload};

use crate::block_state::{Desk, WINDOW};
use crate::deadlock_detector::collective_mismatch;
use crate::inbox::{Label, Pattern};
use crate::lock;
use crate::transport::{self, NAP, Post};

/// A worker stays awake this long for a letter. To wake it would take longer than a quick answer.
const EAGERNESS: Duration = Duration::from_micros(100);
const REFEREE: u32 = 0;

/// Whether a wait should end, as after Ctrl-C.
pub type Interrupted<'a> = &'a dyn Fn() -> bool;

pub struct Received {
    pub value: Parked,
    pub from: u32,
    pub tag: u32,
}

#[derive(Clone)]
pub struct Team {
    /// Counts from 0.
    pub rank: u32,
    pub size: u32,
    post: Arc<Mutex<Post>>,
}

/// The innermost is the last.
static TEAMS: Mutex<Vec<Team>> = Mutex::new(Vec::new());

fn pattern(source: Option<u32>, tag: Option<u32>) -> Pattern {
    (source, tag.map_or(Label::AnyTag, Label::Tag))
}

fn tag_of(label: Label) -> u32 {
    if let Label::Tag(tag) = label { tag } else { 0 }
}

fn users_place() -> String {
    const OWN_FILES: [&str; 6] = ["gop", "gplus", "gcat", "spmdReduce", "spmdPlus", "spmdCat"];
    let is_own = |it: &&Frame| {
        OWN_FILES.contains(&&*it.name) || it.file.windows(14).any(|it| it == b"@parhive_array")
    };
    let stack = parhive_worker::trail().map(|it| it.stack()).unwrap_or_default();
    stack.iter().find(|it| !is_own(it)).map(Frame::place).unwrap_or_default()
}

fn show(work: Work) {
    parhive_worker::trail().map(|trail| trail.begin(work));
}

impl Team {
    fn new(company: Company, post: Arc<Mutex<Post>>) -> Self {
        let (rank, size) = (company.rank, company.addresses.len() as u32);
        lock(&post).begin(company);
        Self { rank, size, post }
    }

    fn alone() -> Self {
        Self::new(
            Company { block: 1, rank: 0, addresses: vec![Address::default()] },
            Arc::default(),
        )
    }

    pub fn current() -> Self {
        let mut teams = lock(&TEAMS);
        if teams.is_empty() {
            teams.push(Self::alone());
        }
        teams[teams.len() - 1].clone()
    }

    /// With no company, it is alone. [`Self::quit`] must follow.
    pub fn enter(company: Option<Company>) -> Result<()> {
        let team = match company.filter(|it| it.addresses.len() > 1) {
            Some(company) => Self::new(company, transport::own()?),
            None => Self::alone(),
        };
        lock(&TEAMS).push(team);
        Ok(())
    }

    /// Waits until all have left the block. One of them gets any warning.
    pub fn leave(&self, interrupted: Interrupted) -> Result<Option<Error>> {
        let mut post = lock(&self.post);
        let standing = post.desk()?.standing(None);
        post.send(REFEREE, standing, &Payload::default(), interrupted)?;
        wait(&mut post, || None, interrupted, |desk| desk.is_dismissed.then(|| desk.warning.take()))
    }

    pub fn quit() {
        lock(&TEAMS).pop().inspect(|team| lock(&team.post).desk = None);
    }

    fn post(
        &self,
        to: u32,
        content: Content,
        value: &Payload,
        interrupted: Interrupted,
    ) -> Result<()> {
        let mut post = lock(&self.post);
        let why = || {
            let what = format!(
                "room, since its limit of {} is still to be received by",
                units::size(WINDOW)
            );
            Some(Wait { source: Some(to), what, ..Wait::default() })
        };
        wait(&mut post, why, interrupted, |desk| desk.has_room_at(to).then_some(()))?;
        post.desk()?.note_sent(to, &content, value.size());
        post.send(to, content, value, interrupted)?;
        post.send_due(interrupted)
    }

    fn take(
        &self,
        pattern: Pattern,
        what: impl Fn() -> String,
        interrupted: Interrupted,
    ) -> Result<(Received, Option<Round>)> {
        let mut post = lock(&self.post);
        let is_collective = pattern.1 == Label::Share;
        let why =
            || Some(Wait { source: pattern.0, what: what(), is_collective, ..Wait::default() });
        let (from, label, item) =
            wait(&mut post, why, interrupted, |desk| desk.shelf.take(pattern))?;
        post.desk()?.note_taken(from, &item);
        post.send_due(interrupted)?;
        Ok((Received { value: item.value, from, tag: tag_of(label) }, item.round))
    }

    pub fn send(&self, to: u32, tag: u32, value: &Payload, interrupted: Interrupted) -> Result<()> {
        self.post(to, Content::Message(tag), value, interrupted)
    }

    /// `None` stands for any source or tag.
    pub fn receive(
        &self,
        source: Option<u32>,
        tag: Option<u32>,
        interrupted: Interrupted,
    ) -> Result<Received> {
        let what = || {
            format!("a message{} from", tag.map(|it| format!(" with tag {it}")).unwrap_or_default())
        };
        self.take(pattern(source, tag), what, interrupted).map(|it| it.0)
    }

    /// The source and tag of what [`Self::receive`] would give at once.
    pub fn probe(
        &self,
        source: Option<u32>,
        tag: Option<u32>,
        interrupted: Interrupted,
    ) -> Result<Option<(u32, u32)>> {
        let mut post = lock(&self.post);
        post.catch_up(interrupted)?;
        let desk = post.desk()?;
        desk.verdict.clone().map_or(Ok(()), Err)?;
        Ok(desk.shelf.peek(pattern(source, tag)).map(|(from, label)| (from, tag_of(label))))
    }

    pub fn begin_round(&self, name: String) -> Result<Round> {
        Ok(lock(&self.post).desk()?.begin_round(name))
    }

    pub fn give(
        &self,
        round: &Round,
        to: u32,
        value: &Payload,
        interrupted: Interrupted,
    ) -> Result<()> {
        self.post(to, Content::Share(round.clone()), value, interrupted)
    }

    pub fn get(&self, round: &Round, from: u32, interrupted: Interrupted) -> Result<Parked> {
        let what = || format!("{}, with", round.name);
        match self.take((Some(from), Label::Share), what, interrupted)? {
            (_, Some(theirs)) if theirs != *round => {
                let error = collective_mismatch(format_args!(
                    "worker {} has {} as its number {}, and worker {} has {} as its number {}",
                    self.rank + 1,
                    round.name,
                    round.number,
                    from + 1,
                    theirs.name,
                    theirs.number
                ));
                Err(lock(&self.post).desk()?.verdict.insert(error).clone())
            }
            (received, _) => Ok(received.value),
        }
    }
}

/// Until `outcome` gives something. The referee hears `why` once that takes a while.
fn wait<T>(
    post: &mut Post,
    why: impl Fn() -> Option<Wait>,
    interrupted: Interrupted,
    mut outcome: impl FnMut(&mut Desk) -> Option<T>,
) -> Result<T> {
    let mut look = |desk: &mut Desk| desk.verdict.clone().map_or_else(|| Ok(outcome(desk)), Err);
    if let Some(found) = look(post.desk()?)? {
        return Ok(found);
    }
    let began = Instant::now();
    let (mut told_at, mut told_arrivals) = (began, None);
    post.let_thread_listen(false);
    let mut persist = || loop {
        post.catch_up(interrupted)?;
        if let Some(found) = look(post.desk()?)? {
            return Ok(found);
        } else if began.elapsed() < EAGERNESS {
            std::thread::yield_now();
            continue;
        } else if interrupted() {
            return Err(Error::interrupted());
        }
        let arrivals = Some(post.desk()?.arrivals);
        if told_arrivals == arrivals || told_at.elapsed() < NAP && !post.is_alone() {
            post.await_letter();
            continue;
        } else if told_arrivals.is_none() {
            show(Work::Waiting);
        }
        (told_at, told_arrivals) = (Instant::now(), arrivals);
        if let Some(wait) = why() {
            let standing = post.desk()?.standing(Some(Wait { place: users_place(), ..wait }));
            post.send(REFEREE, standing, &Payload::default(), interrupted)?;
        }
    };
    let found = persist();
    post.let_thread_listen(true);
    if told_arrivals.is_some() {
        show(Work::Block);
    }
    // A team of one has nobody else whom its mistake could have harmed.
    if post.is_alone() && found.is_err() {
        post.desk()?.pardon();
    }
    found
}

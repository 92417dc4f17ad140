//! One cluster, as one user sees it. All requests of a second share one sample of it.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use parhive_core::Result;
use parhive_core::model::JobId;
use parhive_jobs::Cluster;

use crate::history::History;
use crate::ledger::Ledger;
use crate::lock;
use crate::sample::Sample;

const FRESH_FOR: Duration = Duration::from_millis(900);
/// While nobody looks.
const SAMPLE_EVERY: Duration = Duration::from_secs(5);
/// A cluster that is slow to sample rests this many times as long, up to `SAMPLE_EVERY`.
const REST: u32 = 3;
const MOST_LEDGERS: usize = 4;

type Connect = Box<dyn Fn() -> Result<Cluster> + Send + Sync>;

pub struct Watch {
    pub profile: String,
    pub history: Mutex<History>,
    connect: Connect,
    cluster: Mutex<Option<Arc<Cluster>>>,
    /// With when it goes stale.
    latest: Mutex<Option<(Result<Arc<Sample>>, Instant)>>,
    /// The one that was used last comes last.
    ledgers: Mutex<Vec<(JobId, Ledger)>>,
}

fn keep_sampling(watch: &Weak<Watch>) {
    while watch.upgrade().map(|it| it.sample()).is_some() {
        std::thread::sleep(SAMPLE_EVERY);
    }
}

impl Watch {
    pub fn start(profile: String, connect: Connect) -> Arc<Self> {
        let (history, cluster, latest, ledgers) = Default::default();
        let watch = Arc::new(Self { profile, history, connect, cluster, latest, ledgers });
        let weak = Arc::downgrade(&watch);
        // Without this thread, the charts only have gaps where nobody looked.
        std::thread::Builder::new().spawn(move || keep_sampling(&weak)).ok();
        watch
    }

    fn connection(&self) -> Result<Arc<Cluster>> {
        let mut cluster = lock(&self.cluster);
        match &*cluster {
            Some(connected) => Ok(connected.clone()),
            None => Ok(cluster.insert((self.connect)()?.into()).clone()),
        }
    }

    /// Fails at once while the cluster is away.
    pub fn cluster(&self) -> Result<Arc<Cluster>> {
        self.sample().and_then(|_| self.connection())
    }

    pub fn sample(&self) -> Result<Arc<Sample>> {
        let mut latest = lock(&self.latest);
        if let Some((sample, _)) = latest.as_ref().filter(|(_, stale)| Instant::now() < *stale) {
            return sample.clone();
        }
        let began = Instant::now();
        let sample =
            self.connection().and_then(|it| Sample::take(&it, &self.profile)).map(Arc::new);
        let rest = match &sample {
            Ok(sample) => {
                lock(&self.history).add(sample);
                (began.elapsed() * REST).clamp(FRESH_FOR, SAMPLE_EVERY)
            }
            Err(_) => {
                // Its profile is read again, since a job manager may come back at another port.
                *lock(&self.cluster) = None;
                FRESH_FOR
            }
        };
        latest.insert((sample, Instant::now() + rest)).0.clone()
    }

    /// The next sample shows what `work` has done.
    pub fn change<T>(&self, work: impl FnOnce(&Cluster) -> Result<T>) -> Result<T> {
        let outcome = work(&*self.cluster()?);
        *lock(&self.latest) = None;
        outcome
    }

    /// After its profile has changed.
    pub fn reconnect(&self) {
        *lock(&self.cluster) = None;
        *lock(&self.latest) = None;
        lock(&self.ledgers).clear();
    }

    pub fn with_ledger<T>(&self, job: JobId, read: impl FnOnce(&Ledger) -> T) -> Result<T> {
        let cluster = self.cluster()?;
        let mut ledgers = lock(&self.ledgers);
        let known = ledgers.iter().position(|it| it.0 == job);
        let mut ledger = known.map(|place| ledgers.remove(place).1).unwrap_or_default();
        ledger.refresh(&cluster, &cluster.job(job)?)?;
        let answer = read(&ledger);
        ledgers.push((job, ledger));
        if ledgers.len() > MOST_LEDGERS {
            ledgers.remove(0);
        }
        Ok(answer)
    }
}

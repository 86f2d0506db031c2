//! A cluster within the test, whose workers answer in a seeded order and are lost at given times.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use kestrel_rl::config::Run;
use kestrel_rl::host::{Cluster, Worker, WorkerEvent, Workers};
use kestrel_rl::{Envs, Result, Rng};

#[derive(Clone)]
pub struct Pretend {
    pub envs: Arc<dyn Fn() -> Envs + Send + Sync>,
    pub order_seed: u64,
    /// The answers, counted over all workers, that are lost with their worker after it has done the work.
    pub losses: Vec<usize>,
    pub replaces: bool,
    /// The most orders that any worker has had waiting.
    pub max_pending: Arc<AtomicUsize>,
}

impl Pretend {
    pub fn new(envs: impl Fn() -> Envs + Send + Sync + 'static) -> Self {
        let (losses, max_pending) = Default::default();
        Self { envs: Arc::new(envs), order_seed: 0, losses, replaces: true, max_pending }
    }

    pub fn envs(&self) -> Envs {
        (self.envs)().on(Box::new(self.clone())).unwrap()
    }
}

impl Cluster for Pretend {
    fn cpus(&self) -> Result<usize> {
        Ok(3)
    }

    fn start_workers(&self, _: &Run, briefs: Vec<String>) -> Result<Box<dyn Workers>> {
        let workers = briefs.iter().map(|brief| Worker::new(brief, (self.envs)()).ok()).collect();
        let (asked, rng) = (vec![VecDeque::new(); briefs.len()], Rng::new(self.order_seed));
        let (weights, answers) = Default::default();
        Ok(Box::new(Hired { cluster: self.clone(), briefs, workers, asked, weights, answers, rng }))
    }
}

struct Hired {
    cluster: Pretend,
    briefs: Vec<String>,
    workers: Vec<Option<Worker>>,
    asked: Vec<VecDeque<(Vec<u8>, String)>>,
    weights: Vec<u8>,
    answers: usize,
    rng: Rng,
}

impl Workers for Hired {
    fn publish(&mut self, weights: &[u8]) -> Result<()> {
        self.weights = weights.to_vec();
        Ok(())
    }

    fn send(&mut self, worker: usize, order: &str) -> Result<()> {
        assert!(self.workers[worker].is_some(), "a lost worker is asked");
        self.asked[worker].push_back((self.weights.clone(), order.into()));
        self.cluster.max_pending.fetch_max(self.asked[worker].len(), Relaxed);
        Ok(())
    }

    fn receive(&mut self, _: Duration) -> Result<Vec<(usize, WorkerEvent)>> {
        let index = self.rng.below(self.workers.len());
        let news = match (&mut self.workers[index], self.asked[index].pop_front()) {
            (none @ None, _) if self.cluster.replaces => {
                *none = Some(Worker::new(&self.briefs[index], (self.cluster.envs)())?);
                WorkerEvent::Replaced
            }
            (Some(worker), Some((weights, order))) => {
                let answer = worker.work(&weights, &order)?;
                self.answers += 1;
                if self.cluster.losses.contains(&self.answers) {
                    (self.workers[index], self.asked[index]) = Default::default();
                    WorkerEvent::Lost("as planned".into())
                } else {
                    WorkerEvent::Reply(answer)
                }
            }
            _ => return Ok(Vec::new()),
        };
        Ok(vec![(index, news)])
    }
}

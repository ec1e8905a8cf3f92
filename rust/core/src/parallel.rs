//! The threading policy: one private rayon pool, and interruption.
//!
//! The calling thread always takes part in its own work and borrows only workers that are idle. So a
//! short call never queues behind a long one, nested calls run inline, and the caller stays free to poll
//! for Ctrl-C. The pool remembers its process, because a forked child inherits none of its threads.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Waking a worker costs about as much as this many byte-sized multiply-adds, times ten.
const WORK_PER_THREAD: usize = 40_000_000;

struct Pool {
    process: u32,
    workers: rayon::ThreadPool,
    idle: AtomicUsize,
}

static THREADS: AtomicUsize = AtomicUsize::new(0);
static POOL: RwLock<Option<Arc<Pool>>> = RwLock::new(None);

#[derive(Clone, Copy)]
struct Poller {
    interrupted: fn() -> bool,
    due: Option<Instant>,
}

thread_local! {
    static POLLER: Cell<Option<Poller>> = const { Cell::new(None) };
    /// Raised when any thread of the `map` that this thread works for has failed.
    static STOP: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
}

pub fn threads() -> usize {
    if THREADS.load(Relaxed) == 0 {
        set_threads(std::thread::available_parallelism().map_or(1, usize::from));
    }
    THREADS.load(Relaxed)
}

pub fn set_threads(count: usize) {
    THREADS.store(count, Relaxed);
}

/// How many threads pay off for `work` byte-sized multiply-adds.
pub fn threads_for(work: usize) -> usize {
    (work / WORK_PER_THREAD).clamp(1, threads())
}

fn pool(size: usize) -> Result<Arc<Pool>> {
    let process = std::process::id();
    // The lock is never waited for, since a forked child may find it held by a thread that it does not have.
    if let Ok(Some(pool)) = POOL.try_read().as_deref()
        && pool.process == process
        && pool.workers.current_num_threads() == size
    {
        return Ok(pool.clone());
    }
    let builder = rayon::ThreadPoolBuilder::new().num_threads(size).thread_name(|i| format!("knnrs-{i}"));
    let workers = builder.build().map_err(std::io::Error::other)?;
    let pool = Arc::new(Pool { process, workers, idle: size.into() });
    let previous = POOL.try_write().ok().and_then(|mut current| current.replace(pool.clone()));
    // Dropping the parent's pool would signal threads that do not exist in this process.
    std::mem::forget(previous.filter(|pool| pool.process != process));
    Ok(pool)
}

/// Runs `work`, during which [`checkpoint`] asks `interrupted` now and then, on this thread only.
pub fn interruptible<T>(interrupted: fn() -> bool, work: impl FnOnce() -> T) -> T {
    let outer = POLLER.replace(Some(Poller { interrupted, due: None }));
    let result = work();
    POLLER.set(outer);
    result
}

/// Fails once the work should stop. Long loops call it at least every tenth of a second.
pub fn checkpoint() -> Result<()> {
    if STOP.with_borrow(|stop| stop.as_ref().is_some_and(|stop| stop.load(Relaxed))) {
        return Err(Error::Interrupted);
    }
    if let Some(poller) = POLLER.get() {
        let now = Instant::now();
        if poller.due.is_none_or(|due| now >= due) {
            POLLER.set(Some(Poller { due: Some(now + POLL_INTERVAL), ..poller }));
            if poller.due.is_some() && (poller.interrupted)() {
                return Err(Error::Interrupted);
            }
        }
    }
    Ok(())
}

/// Applies `work` to every task in parallel and returns the results in the order of the tasks.
///
/// A task should take from 50 microseconds to a tenth of a second, or call [`checkpoint`] itself.
pub fn map<T: Send, R: Send>(
    tasks: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    map_on(threads(), tasks, work)
}

/// [`map`] on at most `threads` threads.
pub fn map_on<T: Send, R: Send>(
    threads: usize,
    tasks: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let slots: Vec<_> = tasks.into_iter().map(|task| Mutex::new((Some(task), None))).collect();
    run(threads, slots.len(), &|number| {
        let mut slot = slots[number].lock().unwrap();
        slot.1 = slot.0.take().map(&work).transpose()?;
        Ok(())
    })?;
    Ok(slots.into_iter().filter_map(|slot| slot.into_inner().unwrap().1).collect())
}

/// Cuts `0..len` into consecutive ranges of at most `size`.
pub fn ranges(len: usize, size: usize) -> impl Iterator<Item = std::ops::Range<usize>> + Clone {
    let size = size.max(1);
    (0..len).step_by(size).map(move |start| start..len.min(start.saturating_add(size)))
}

fn run(wanted: usize, tasks: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let mut numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&n| n < tasks);
        numbers.try_for_each(|number| checkpoint().and_then(|()| work(number)))
    };
    let threads = threads();
    let helpers = wanted.min(threads).min(tasks).saturating_sub(1);
    if helpers == 0 || STOP.with_borrow(Option::is_some) {
        return drain();
    }
    // A process that may start no more threads still has this one.
    let Ok(pool) = pool(threads - 1) else { return drain() };
    let idle = pool.idle.fetch_update(Relaxed, Relaxed, |idle| Some(idle.saturating_sub(helpers)));
    let helpers = helpers.min(idle.unwrap_or(0));

    let (stop, failure) = (Arc::new(AtomicBool::new(false)), Mutex::new(None));
    let fail = |error| {
        if !stop.swap(true, Relaxed) {
            *failure.lock().unwrap() = Some(error);
        }
    };
    let take_part = || {
        let _membership = Membership::join(&stop);
        drain().unwrap_or_else(fail);
    };
    pool.workers.in_place_scope(|scope| {
        let (working, finished) = mpsc::channel::<()>();
        for _ in 0..helpers {
            let working = working.clone();
            scope.spawn(|_| {
                take_part();
                drop(working);
            });
        }
        drop(working);
        take_part();
        while finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            checkpoint().unwrap_or_else(fail);
        }
        pool.idle.fetch_add(helpers, Relaxed);
    });
    failure.into_inner().unwrap().map_or(Ok(()), Err)
}

/// Ties a thread to one `map` until dropped, which a panic does too.
struct Membership;

impl Membership {
    fn join(stop: &Arc<AtomicBool>) -> Self {
        STOP.set(Some(stop.clone()));
        Self
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        STOP.set(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_the_tasks() {
        let sums = map(0..200usize, |n| Ok(map(0..n, Ok)?.iter().sum::<usize>())).unwrap();
        assert!(sums.iter().enumerate().all(|(n, &sum)| sum == (0..n).sum::<usize>()));
    }

    #[test]
    fn the_failure_is_reported_rather_than_the_stop_it_causes() {
        let result = map(0..200, |n| if n == 77 { Err(Error::OutOfMemory(n)) } else { Ok(()) });
        assert!(matches!(result, Err(Error::OutOfMemory(77))));
    }

    #[test]
    fn an_interruption_ends_endless_tasks() {
        let endless = |_| std::iter::repeat_with(checkpoint).collect::<Result<()>>();
        assert!(matches!(interruptible(|| true, || map(0..64, endless)), Err(Error::Interrupted)));
    }
}

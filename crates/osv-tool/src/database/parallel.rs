//! Reading many records on several threads.

use std::ops::Range;

use super::DatabaseError;

/// Splits `0..count` among the processors, and gives the results in order.
pub(super) fn in_parallel<T: Send>(
    count: usize,
    work: impl Fn(Range<usize>) -> Result<T, DatabaseError> + Sync,
) -> Result<Vec<T>, DatabaseError> {
    const MIN_SHARE: usize = 1_000;
    const MAX_THREADS: usize = 8;
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let share = count.div_ceil(threads).max(MIN_SHARE);
    let work = &work;
    std::thread::scope(|scope| {
        let starts = (0..count).step_by(share);
        let workers: Vec<_> = starts
            .map(|start| scope.spawn(move || work(start..count.min(start + share))))
            .collect();
        let joined = workers.into_iter().map(|worker| worker.join());
        joined
            .map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

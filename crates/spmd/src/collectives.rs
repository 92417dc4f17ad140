//! The operations that all of a block's workers call together: barrier, broadcast and reduction.
//! Each takes about log2(size) steps.

use parhive_core::Result;
use parhive_protocol::spmd::CollectiveCall;
use parhive_transport::{Payload, QueuedPayload};

use crate::{Interrupted, Team};

/// 1, 2, 4 and so on, below `size`.
fn strides(size: u32) -> impl DoubleEndedIterator<Item = u32> {
    (0..size.next_power_of_two().trailing_zeros()).map(|power| 1 << power)
}

pub fn barrier(team: &Team, interrupted: Interrupted) -> Result<()> {
    run_barrier(team, &team.begin_round("a barrier".into())?, interrupted)
}

/// The barrier at the start of a block. It is not counted among the user's collectives.
pub fn start_barrier(team: &Team, interrupted: Interrupted) -> Result<()> {
    run_barrier(team, &CollectiveCall { number: 0, name: "the start".into() }, interrupted)
}

/// A dissemination barrier: in each step, every worker notifies one other and waits for one.
fn run_barrier(team: &Team, round: &CollectiveCall, interrupted: Interrupted) -> Result<()> {
    let &Team { rank, size, .. } = team;
    strides(size).try_for_each(|stride| {
        team.send_in_round(round, (rank + stride) % size, &Payload::default(), interrupted)?;
        team.receive_in_round(round, (rank + size - stride) % size, interrupted).map(drop)
    })
}

/// Sends a value down a binomial tree. Only the root has a `value`, and only the others get one.
fn run_broadcast(
    team: &Team,
    round: &CollectiveCall,
    root: u32,
    value: &Payload,
    interrupted: Interrupted,
) -> Result<Option<QueuedPayload>> {
    let (size, distance) = (team.size, (team.rank + team.size - root) % team.size);
    let reach = if distance == 0 { size } else { 1 << distance.trailing_zeros() };
    let pass_on = |value: &Payload| {
        let mut children = strides(reach).rev().filter(|stride| distance + stride < size);
        children.try_for_each(|stride| {
            team.send_in_round(round, (team.rank + stride) % size, value, interrupted)
        })
    };
    if distance == 0 {
        return pass_on(value).map(|()| None);
    }
    let value = team.receive_in_round(round, (team.rank + size - reach) % size, interrupted)?;
    value
        .with(|payload| Ok(pass_on(payload)))
        .map_err(Payload::transfer_error)?
        .map(|()| Some(value))
}

/// Returns the root's `value` on the other workers, and `None` on the root.
pub fn broadcast(
    team: &Team,
    root: u32,
    value: &Payload,
    interrupted: Interrupted,
) -> Result<Option<QueuedPayload>> {
    let round = team.begin_round(format!("a broadcast from worker {}", root + 1))?;
    run_broadcast(team, &round, root, value, interrupted)
}

/// What a reduction needs to know of its values.
pub trait Operation {
    type Value;
    /// The same on all workers.
    fn name(&self) -> String;
    fn pack(&self, value: &Self::Value) -> Result<Payload>;
    fn unpack(&self, packed: QueuedPayload) -> Result<Self::Value>;
    fn combine(&self, left: Self::Value, right: Self::Value) -> Result<Self::Value>;
}

/// Combines the workers' values in the order of their ranks. All get the very same result, unless
/// there is a `target`: then only that worker gets it.
pub fn reduce<O: Operation>(
    team: &Team,
    operation: &O,
    mut value: O::Value,
    target: Option<u32>,
    interrupted: Interrupted,
) -> Result<Option<O::Value>> {
    let onto = target.map(|rank| format!(" onto worker {}", rank + 1)).unwrap_or_default();
    let round = team.begin_round(format!("a reduction with {}{onto}", operation.name()))?;
    let &Team { rank, size, .. } = team;
    for stride in strides(size) {
        if rank & stride != 0 {
            team.send_in_round(&round, rank - stride, &operation.pack(&value)?, interrupted)?;
            break;
        } else if rank + stride < size {
            let right =
                operation.unpack(team.receive_in_round(&round, rank + stride, interrupted)?)?;
            value = operation.combine(value, right)?;
        }
    }
    let result = match (rank, target) {
        (0, _) if size == 1 || target == Some(0) => return Ok(Some(value)),
        (0, Some(to)) => {
            return team
                .send_in_round(&round, to, &operation.pack(&value)?, interrupted)
                .map(|()| None);
        }
        (0, None) => {
            return run_broadcast(team, &round, 0, &operation.pack(&value)?, interrupted)
                .map(|_| Some(value));
        }
        (_, None) => run_broadcast(team, &round, 0, &Payload::default(), interrupted)?,
        (_, Some(to)) => {
            (to == rank).then(|| team.receive_in_round(&round, 0, interrupted)).transpose()?
        }
    };
    result.map(|packed| operation.unpack(packed)).transpose()
}

//! One node of a private cluster.

use std::path::PathBuf;

use parhive_config::{machine, placement};
use parhive_core::model::Traits;
use parhive_core::{ErrorId, Result, fail};
use parhive_node::{Member, MemberConfig, Tenure, World};
use parhive_schedulers::allocation::Grant;
use parhive_store::files::as_path;

use crate::executable::Executable;
use crate::hub::{scratch_folder, unreachable};
use crate::plan::{Berth, Folder};

/// Under MPI it finds its `place` among the plan's nodes itself.
pub async fn serve_as_node(
    parhive: &Executable,
    folder: PathBuf,
    place: Option<usize>,
) -> Result<()> {
    let (folder, scratch) = (Folder(folder), scratch_folder());
    let joined = async {
        let plan = folder.read()?;
        let names: Vec<_> = plan.nodes.iter().map(|it| it.node.clone()).collect();
        let own = || {
            let name = std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| machine::host_name());
            Grant::place_of(names.iter().map(String::as_str), &name)
        };
        let join = || World::join(plan.mpi_libraries.clone(), &names, own());
        let world = plan.site.uses_mpi.then(join).transpose()?;
        let place = world.as_ref().map(|it| it.place).or(place);
        let Some(Berth { node, workers }) = place.and_then(|it| plan.nodes.get(it)) else {
            fail!(
                ErrorId::Usage,
                "the plan has no such node. Only parhive itself starts this command."
            );
        };
        // What the scheduler has granted counts, whatever a step's variables say.
        let machine = placement::this_machine();
        let memory = machine.memory.max(plan.memory.saturating_mul((*workers).into()));
        let config = MemberConfig {
            name: node.clone(),
            workers: (1..=*workers).map(|number| format!("{node}-{number}")).collect(),
            access: plan.hub,
            folder: scratch.as_ref().map_err(Clone::clone)?.path().into(),
            programs: parhive.programs(plan.octave),
            listen: None,
            traits: Traits { memory, ..machine },
            tenure: Some(Tenure {
                job: (plan.job > 0).then(|| (as_path(&plan.storage).into(), plan.job)),
                world: world.clone(),
                unreachable,
            }),
        };
        Ok((Member::join(config).await?, world))
    };
    let ((member, link), world) = joined.await.inspect_err(|error| folder.report(error))?;
    let (_never, stops) = tokio::sync::mpsc::unbounded_channel();
    member.run(link, stops).await?;
    world.inspect(|world| world.leave());
    Ok(())
}

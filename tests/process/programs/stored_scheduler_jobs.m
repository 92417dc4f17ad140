% Reads the jobs in scheduler-v1.tar.gz, on a machine that has no LSF.
c = parallel.cluster.LSF(); j = c.Jobs;
assert({j.State}, {'finished', 'finished', 'failed', 'queued'});
assert({fetchOutputs(j(1)), fetchOutputs(j(2))}, {{-1; -2; -3}, {3; 3}});
assert(j(3).Tasks(1).OutputArguments, {1});
assert(regexp(j(3).Tasks(3).ErrorMessage, 'TERM_OWNER'));
assert(regexp(j(4).Reason, 'LSF cannot be asked'));
assert(regexp(getDebugLog(j(4)), 'bsub .* -H'));

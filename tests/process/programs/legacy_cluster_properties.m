% Sets the properties that old programs set, and some that are refused.
c = findResource('scheduler', 'type', 'pbspro');
set(c, 'DataLocation', 'jobs', 'HasSharedFilesystem', true, 'ClusterOsType', 'unix', 'ClusterSize', 4);
assert({c.JobStorageLocation, c.NumWorkers, c.ResourceTemplate}, {[pwd '/jobs'], 4, '-l select=^N^:ncpus=^T^'});
c.AdditionalProperties.QueueName = 'long'; c.AdditionalProperties.Procs = 3;
assert(c.AdditionalProperties, struct('QueueName', 'long', 'Procs', 3));
assert(regexp(evalc('c'), 'AdditionalProperties.Procs: 3'));
copy = fetchOutputs(parfeval(backgroundPool, @(x) x, 1, c));
assert({copy.AdditionalProperties.Procs, copy.JobStorageLocation}, {3, c.JobStorageLocation});
warning('error', 'parhive:unknownKey'); warning('error', 'parhive:cluster:unsupported');
error_of(@() batch(c, @rand, 1, {}), 'parhive:unknownKey', 'nothing uses AdditionalProperties.Procs');
error_of(@() set(c, 'ClusterMatlabRoot', '/opt'), 'parhive:cluster:unsupported', 'OctaveExecutable');
error_of(@() set(c, 'SubmitCommand', 'x'), 'parhive:unknownProperty', 'SubmitCommand');
error_of(@() set(c, 'DataLocation', '$WORK/x'), 'parhive:cluster:unexpandedVariable', 'WORK');
error_of(@() batch(parallel.cluster.Generic(), @rand, 1, {}), 'parhive:scheduler:noCommand', 'Command');
error_of(@() batch(parallel.cluster.LSF(), @rand, 1, {}), 'parhive:scheduler:noCommand', 'ClusterHost');

% The default profile has the values of tests/fixtures/profiles-v1.
c = parcluster();
assert({class(c), c.Profile, c.NumWorkers, c.NumThreads, c.Transport, c.Allocations, c.SetupLines},
       {'parallel.cluster.Slurm', 'hpc', 64, 2, 'mpi', 4, {'module load octave'}});
assert(c.AdditionalProperties, struct('Queue', 'short', 'WallTime', '1:30:00'));
assert(c.SubmitArguments, "--constraint='fast&new'");
c.JobStorageLocation = 'jobs';
assert(createJob(c).MaxTasksPerNode, 8);

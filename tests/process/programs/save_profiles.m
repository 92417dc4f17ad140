% Changes, saves, chooses and exports profiles.
[names, chosen] = parallel.clusterProfiles(); assert({names, chosen}, {{'local', 'hpc'}, 'hpc'});
c = parcluster(); c.NumWorkers = 5; assert(c.Modified);
c.saveProfile(); assert(~c.Modified);
local = parcluster('local'); local.NumWorkers = 1; local.NumThreads = 2;
saveAsProfile(local, 'Süd 1'); assert(local.Profile, 'Süd 1');
error_of(@() saveAsProfile(local, 'HPC'), 'parhive:profile:exists', 'hpc');
error_of(@() saveAsProfile(local, '../x'), 'parhive:invalidName', 'profile');
error_of(@() saveProfile(parallel.cluster.Torque()), 'parhive:profile:unnamed', 'saveAsProfile');
error_of(@() parallel.defaultProfile('hcp'), 'parhive:unknownProfile', 'hpc');
assert(parallel.defaultClusterProfile('süd 1'), 'hpc');
parallel.exportProfile('hpc', 'out');

% SetupLines run before the worker, and their failure is named as the cause.
c = parcluster('site'); c.SetupLines = {'export GREETING=hello', 'echo set up'};
j = batch(c, @getenv, 1, {'GREETING'}); assert(results_of(j), {'hello'});
assert(regexp(getDebugLog(c, j), 'export GREETING=hello.*\nset up'));
c.SetupLines = 'no_such_module load octave';
j = batch(c, @rand, 1, {}); wait(j);
assert(j.State, 'failed');
error_of(@() fetchOutputs(j), 'parhive:job:allocationLost', 'SetupLines has failed: no_such_module');
error_of(@() parpool(c, 1), 'parhive:pool:startFailed', 'SetupLines has failed');

% A job that exceeds its WallTime keeps the result of its finished task.
c = parcluster('site'); c.AdditionalProperties.WallTime = '10s'; c.Allocations = 1;
j = createJob(c); createTask(j, {@abs, @pause, @abs}, [1 0 1], {{-1}, {900}, {-3}});
submit(j); wait(j);
assert({j.State, j.Tasks(1).OutputArguments}, {'failed', {1}});
assert(unique({j.Tasks(2:3).ErrorIdentifier}), {'parhive:job:allocationLost'});
assert(any(regexp(j.Reason, 'WallTime')), j.Reason);

% Prints the scheduler's refusal of a job, and submits the job again to a queue that exists.
c = parcluster('site'); c.AdditionalProperties.Queue = 'nowhere';
j = createCommunicatingJob(c, 'Type', 'spmd', 'NumWorkersRange', 3); createTask(j, @numlabs, 1);
try, submit(j); catch e, disp(e.identifier), disp(e.message), end
assert(j.State, 'pending');
c.AdditionalProperties.Queue = 'pair'; j.NumWorkersRange = 2;
assert(results_of(j), {2; 2});

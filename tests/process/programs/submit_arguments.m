% Prints the submit command as the user is shown it, and then submits the job.
c = findResource('scheduler', 'type', 'lsf');
set(c, 'SubmitArguments', '-q pair -R rusage[mem=100] -R "select[mem>100] span[hosts=1]"');
c.AdditionalProperties = struct('Account', 'my lab', 'WallTime', '1:30:00');
j = createJob(c); createTask(j, @getenv, 1, {'LSB_QUEUE'});
[script, command] = getSubmitScript(j); disp(command);
assert({j.State, isfile('script')}, {'pending', false});
assert({results_of(j), fileread('script')}, {{'pair'}, script});

% Communicating jobs and batch pools span nodes, within MaxTasksPerNode.
c = parcluster('site'); node = @() getCurrentWorker().Node;
j = createCommunicatingJob(c, 'Type', 'spmd', 'NumWorkersRange', 3, 'MaxTasksPerNode', 1);
createTask(j, @() gcat({node()}), 1);
assert(sort(results_of(j){1}), {'n1', 'n2', 'n3'});
j = batch(c, 'spmd, n = node(); end, seen = [{node()}, n(:)''];', 'Pool', 5);
run_to_end(j); seen = load(j).seen;
assert(numel(seen) == 6 && numel(unique(seen)) > 1);
error_of(@() batch(c, @rand, 1, {}, 'Nodes', 'n1'), 'parhive:cluster:unsupported', 'SubmitArguments');

% A script runs in the chosen queue, and a pool spans two nodes.
c = parallel.cluster.Slurm('JobStorageLocation', pwd);
c.SubmitArguments = '--partition=short --mem=100';
j = batch(c, 'report_queue'); wait(j);
assert({load(j).queue, strtrim(evalc('diary(j)'))}, {'short', 'ran'});
c.SubmitArguments = '--nodes=2'; pool = parpool(c, 4);
spmd, node = getenv('SLURMD_NODENAME'); total = gplus(labindex); end
assert([numel(unique(node(:))), total{1}], [2 10]);
delete(pool);

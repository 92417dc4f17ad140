% Quotes, substitutions and directives in a user's text reach the worker unchanged, and never run.
odd = ["a 'b' \"c\" $(touch ran) `touch ran` %j é" "\n#SBATCH -x\n#$ -x"];
folder = fullfile(pwd, odd); mkdir(folder); old = cd(folder); setenv('ODD', odd);
c = parcluster('site'); c.JobStorageLocation = folder;
j = batch(c, @(x) {x, pwd, getenv('ODD')}, 1, {odd}, 'Name', odd, 'EnvironmentVariables', 'ODD');
assert({results_of(j){1}, j.Name}, {{odd, folder, odd}, odd});
parpool(c, 2); spmd, total = gplus(1); end, assert(total{2}, 2);
assert(isempty([glob({'ran', [old '/ran'], '~/ran'}){:}]));

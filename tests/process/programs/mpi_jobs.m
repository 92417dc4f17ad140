% A communicating job under each MPI launcher, with a lost node, and with MPI missing.
c = parcluster('site'); c.Transport = 'mpi'; c.SubmitArguments = '--nodes=2';
function j = ran(c, code)
  j = createCommunicatingJob(c, 'Type', 'spmd', 'NumWorkersRange', 3);
  createTask(j, code, 1); run_to_end(j);
end
% A worker's parent is the fork server, whose parent is the node.
node = @() str2double(strsplit(fileread(sprintf('/proc/%d/stat', getppid()))){4});
uses = @(name) any(strfind(fileread(sprintf('/proc/%d/maps', node())), name));
for mpi = {'mpiexec.mpich', 'srun --mpi=pmi2', 'mpiexec.openmpi'; 'libmpich', 'libmpich', 'libmpi.so.40'}
  c.MpiLauncher = mpi{1};
  assert(fetchOutputs(ran(c, @() [gplus(labindex), uses(mpi{2})])), repmat({[6 1]}, 3, 1));
end
c.MpiLauncher = 'mpiexec.mpich';
j = ran(c, @() {labindex == 3 && kill(node(), 9), labReceive()});
assert(j.State, 'failed');
c.MpiLauncher = 'no-such-mpiexec';
error_of(@() fetchOutputs(ran(c, @() 1)), 'parhive:mpi:missing', 'no-such-mpiexec');
error_of(@() parpool(c, 2), 'parhive:mpi:missing', 'Transport');
c.MpiLauncher = 'mpiexec.mpich'; c.MpiLibrary = 'libnone.so';
error_of(@() parpool(c, 2), 'parhive:mpi:missing', 'libnone.so');

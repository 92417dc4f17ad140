% Exceeds the file size limit in each way. `attempt` is defined in limits.rs.
parpool(2);
attempt('parfor k = 1:2, y(k) = sum(large(:)); end');
attempt('parfor k = 1:2, c{k} = rand(400); end');
attempt('parfor k = 1, c{k} = num2cell(rand(350)); end');
attempt('spmd, labBroadcast(1, rand(400)); end');
attempt('batch(@numel, 1, {large})');
attempt('fetchOutputs(parfeval(@rand, 1, 400))');
attempt('fetchOutputs(parfeval(@() num2cell(rand(350)), 1))');
attempt('job = batch(@rand, 1, {400}); wait(job); fetchOutputs(job)');
job = batch(@() fputs(stdout, blanks(2e6)), 1); wait(job);
disp(any(strfind(job.Tasks.Diary, 'ulimit -f')) && fetchOutputs(job){1} == 0);
parfor k = 1:2, y(k) = k; end, disp(y)

% Reads all that tests/fixtures/stores/project/fill_cluster.m left in a cluster, and runs the rest.
function check_stored_jobs (profile)
  cluster = parcluster (profile);
  named = @(name) findJob (cluster, "Name", name);
  last = cluster.Jobs(end).ID;
  % The last job was deleted, and its number stays taken.
  assert (createJob (cluster).ID, last + 2);

  assert ({named("values").Tag, named("values").Username}, {"café", "root"});
  assert (named ("values").Tasks(1).Worker.Host, "head");
  check_values (named ("values"));
  check_script (named ("script"));
  check_failure (named ("failed"));
  assert (named ("cancelled").Tasks.ErrorMessage, "cancelled by root: enough");
  assert (strfind (getDebugLog (cluster, named ("cancelled")), "enough"));
  check_commands (named ("commands"));
  failed = named ("failed-command").Tasks;
  assert ({failed.ErrorIdentifier, failed.Diary}, {"parhive:task:commandFailed", "sorry\n"});
  assert (named ("cancelled-command").Tasks.ErrorIdentifier, "parhive:task:cancelled");

  if strcmp (profile, "local")
    lost = named ("interrupted");
    assert ({lost.State, lost.Tasks.ErrorIdentifier}, {"failed", "", "parhive:job:runnerLost"});
    assert (lost.Tasks(1).Diary, "through\n");
  else
    check_queue (cluster, named);
  end

  pending = named ("pending");
  assert ({pending.State, pending.Tasks(1).Timeout}, {"pending", 300});
  assert (pending.EnvironmentVariables, {"SEASON"});
  setenv ("SEASON", "autumn");
  check_values (run_job (pending));
  check_commands (run_job (named ("pending-commands")));
  check_values (run_job (recreate (named ("values"))));
  delete (cluster.Jobs);
  assert (isempty (cluster.Jobs));
end

function job = finished (job)
  assert (wait (job, "finished", 120));
end

function job = run_job (job)
  submit (job);
  finished (job);
end

function check_values (job)
  assert (job.JobData, struct ("site", "north", "grid", ones (60)));
  assert ({job.Tasks(1).Name, job.Tasks(1).Function}, {"largest", @max});
  assert (job.Tasks(2).Function (2), 6);
  assert (job.Tasks(2).InputArguments, {repmat([1, 2, 3], 1000, 1)});
  assert (job.Tasks(6).Diary, "printed\n");
  assert (job.Tasks(6).FinishDateTime >= job.CreateDateTime);
  outputs = fetchOutputs (job);
  assert (size (outputs), [6, 2]);
  assert (outputs(1, :), {9, 2});
  assert (outputs{2, 1}, repmat ([3, 6, 9], 1000, 1));
  assert (outputs{3, 1} (1), 31);
  kinds = outputs{4, 1};
  assert (kinds(1:8), {int8([1, -2]), single(1i), "text", true, sparse([0, 2; 3, 0]), 1:2:9, ...
                       eye(2), struct("a", {1, 2})});
  assert ([kinds{9}("key"), kinds{10}(1)], [7, sin(1)]);
  assert (outputs{5, 1}, "north");
end

function check_script (job)
  assert (load (job), struct ("total", 15, "values", [1, 1, 1]));
  assert (job.Tasks.Diary, "summed\n");
  assert (job.AttachedFiles, {"/mnt/ada/project/data"});
end

function check_failure (job)
  failure = job.Tasks(1).Error;
  assert ({failure.identifier, failure.message}, {"project:refused", "refused: no"});
  assert ({failure.stack(1).file, failure.stack(1).line}, {"/mnt/ada/project/refuse.m", 2});
  assert (job.Tasks(2).OutputArguments, {2});
end

function check_commands (job)
  assert ({job.Tasks.ID; job.Tasks.Diary}, {2, 4; "task 2\n", "task 4\n"});
end

function check_queue (cluster, named)
  assert ({cluster.State, named("queued").State}, {"paused", "queued"});
  assert (named ("queued-script").Priority, 5);
  resume (cluster);
  check_script (finished (named ("queued-script")));
  assert (fetchOutputs (finished (named ("queued"))), {753; 42; "spring"; 3});
  assert (finished (named ("queued-command")).Tasks.Diary, "ada 3 5 7\n");
  resumed = finished (named ("interrupted")).Tasks;
  assert ({resumed.Diary; resumed.NumFailures}, {"through\n", "through\n"; 0, 1});
end

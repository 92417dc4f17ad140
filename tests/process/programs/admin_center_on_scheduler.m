% The Admin Center shows the workers of a scheduler's job, of its retry and of a pool.
[~, url] = system ("parhive admin --print-url"); url = strsplit (strtrim (url), "/#token=");
ask = @(path) nthargout (2, @system, sprintf ("curl -s --noproxy '*' -H 'Authorization: Bearer %s' %s/api/v1/%s", url{2}, url{1}, path));
shows = @(path, text) wait_until (@() any (strfind (ask (path), text)));
job = batch (@() hold_until ([pwd "/gate"]), 0, {});
shows ("jobs/1/tasks/1", '"name":"hold_until"');
cancel (job);
assert (jsondecode (ask ("jobs/1/retry -X POST")).job, 2);
shows ("jobs/2/tasks/1", '"name":"hold_until"');
cancel (findJob (parcluster (), "ID", 2));
future = parfeval (parpool (2), @hold_until, 0, [pwd "/gate"]);
shows ("pools", '"size":2,"busy":1');
system ("parhive admin --stop"); disp done

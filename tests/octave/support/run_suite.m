% Runs the test blocks of one file, with the serial fallback and Octave's deprecations made errors.
% The kind "pool" opens one first.
function run_suite (name, kind)
  here = fileparts (mfilename ("fullpath"));
  code = fullfile (here, "..", "..", "fixtures", "code");
  addpath (code, fullfile (code, "stateful"));
  warning ("error", "parhive:parfor:serial");
  for deprecated = {"function", "keyword", "option", "property", "syntax"}
    warning ("error", ["Octave:deprecated-" deprecated{1}]);
  end
  warning ("off", "parhive:pool:oversubscribed");
  parhive.settings ("PoolSize", 3);
  if (nargin > 1 && strcmp (kind, "pool"))
    reopen_pool ();
  end
  [passed, total] = test (fullfile (here, "..", [name ".tst"]), "quiet", stdout);
  printf ("%d of %d blocks passed\n", passed, total);
  exit (total == 0 || passed ~= total);
end

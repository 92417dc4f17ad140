% Refuses to load the package from FOLDER if its compiled part does not fit this Octave.
% After an upgrade of Octave, pkg would leave that part out and say nothing.
function may_load = check_build (folder)
  % `pkg install` adds the folder by itself, to index its help.
  may_load = ~any (strcmp ({dbstack().name}, "doc_cache_create"));
  if (~may_load)
    return
  end
  added = {folder};
  if (~exist ("__parhive__"))
    about = __octave_config_info__ ();
    for installed = pkg ("list", "parhive")
      compiled = [installed{1}.archprefix "/" about.canonical_host_type "-" about.api_version];
      if (isfolder (compiled))
        addpath (compiled);
        added{end + 1} = compiled;
      end
    end
  end
  try
    __parhive__ ("fits");
  catch misfit
    % Otherwise a second `pkg load` would take the package for loaded.
    rmpath (added{:});
    error ("parhive:otherOctave", ["this parhive was not built for Octave %s (%s). Install it again, " ...
                                   "as after each upgrade of Octave, and restart your nodes.\n"], ...
           version (), misfit.message);
  end
end

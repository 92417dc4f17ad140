% Run by pkg before it removes the package.
function on_uninstall (description)
  % An upgrade removes the old version first, and services go on until they are restarted.
  if (~any (strcmp ({dbstack().name}, "install")))
    program = glob (fullfile (description.archprefix, "*", "parhive"));
    for k = 1:numel (program)
      system (["'" strrep(program{k}, "'", "'\\''") "' stop-copies"]);
    end
  end
end

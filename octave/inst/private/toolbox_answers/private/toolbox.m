% Its version is that of the documentation that parhive follows, so that programs use the modern names.
function entry = toolbox ()
  entry = struct ("Name", "Parallel Computing Toolbox", "Version", "24.2", "Release", "(parhive)", "Date", "");
end

function output = shell (command)
  [status, output] = system (['(' command ') 2>&1']);
  assert (status == 0, '%s failed: %s', command, output);
end

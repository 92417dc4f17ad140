% A task that notes its start in a new file in `folder`, and lasts until there is a file "go".
function process = hold_until (folder)
  process = getpid ();
  [~, ~] = mkdir (folder);
  write_text (tempname (folder, "run"), "");
  wait_until (@() isfile (fullfile (folder, "go")));
end

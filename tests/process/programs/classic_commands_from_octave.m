% Runs the classic commands through `system`.
names = {'mdce', 'mjs', 'startjobmanager', 'stopjobmanager', 'startworker', ...
         'stopworker', 'nodestatus', 'parhive'};
for name = names
  [status, text] = system([name{1} ' --help']);
  assert(status == 0 && any(strfind(text, ['Usage: ' name{1}])), text);
end
% This waits for the output's end, so no service may keep the pipe.
[status, text] = system('startjobmanager -baseport 0 && startworker -name w');
assert(status == 0, text);

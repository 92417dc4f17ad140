% The code's loop must be refused for a reason that matches `pattern`, and give for's result.
function assert_serial (code, pattern)
  refused = outcome_of (code);
  if (~strcmp (refused{2}, "parhive:parfor:serial") || isempty (regexp (refused{3}, pattern)))
    error ("%s\nwas not refused with '%s':\n%s", code, pattern, disp (refused));
  end
  warning ("off", "parhive:parfor:serial", "local");
  assert_agrees (code);
end

% The code's parfor loops must run in parallel, and leave in `result` what for loops do.
% With "error", both must fail in the same way instead.
function assert_agrees (code, ending)
  if (nargin < 2)
    ending = "result";
  end
  serial = outcome_of (strrep (code, "parfor", "for"));
  parallel = outcome_of (code);
  if (~strcmp (serial{1}, ending) || ~identical (parallel, serial))
    error ("%s\nfor gives:\n%sparfor gives:\n%s", code, disp (serial), disp (parallel));
  end
end

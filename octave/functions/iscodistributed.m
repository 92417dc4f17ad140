% -*- texinfo -*-
% @deftypefn {} {@var{tf} =} iscodistributed (@var{x})
% Return whether @var{x} is a codistributed array, as a distributed one is inside @code{spmd}.
% @seealso{isdistributed}
% @end deftypefn

function tf = iscodistributed (value)
  tf = isa (value, "codistributed");
end

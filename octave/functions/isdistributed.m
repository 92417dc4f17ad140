% -*- texinfo -*-
% @deftypefn {} {@var{tf} =} isdistributed (@var{x})
% Return whether @var{x} is a distributed array, which it can be only on the client.
% @seealso{iscodistributed}
% @end deftypefn

function tf = isdistributed (value)
  tf = isa (value, "distributed");
end

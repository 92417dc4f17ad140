% -*- texinfo -*-
% @deftypefn {} {@var{tf} =} isreplicated (@var{x})
% Return whether @var{x} is an ordinary array, which each worker holds whole, and not a codistributed one.
% @seealso{iscodistributed}
% @end deftypefn

function tf = isreplicated (value)
  tf = ~isa (value, "codistributed");
end

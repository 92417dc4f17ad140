% -*- texinfo -*-
% @deftypefn {} {@var{tf} =} isaUnderlying (@var{D}, @var{name})
% Return whether a distributed array's elements are of that class.
% @seealso{classUnderlying}
% @end deftypefn

function tf = isaUnderlying (array, name)
  tf = strcmp (__parhive__ ("array", "classUnderlying", array), name);
end

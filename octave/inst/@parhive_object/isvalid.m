% -*- texinfo -*-
% @deftypefn  {} {@var{tf} =} isvalid (@var{objects})
% Return true for each object that has not been deleted or closed.
% @end deftypefn

function tf = isvalid (objects)
  tf = reshape (logical (__parhive__ ("isvalid", objects)), size (objects));
end

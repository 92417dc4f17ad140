% -*- texinfo -*-
% @deftypefn  {} {@var{names} =} fieldnames (@var{object})
% Return the names of an object's properties.
% @end deftypefn

function names = fieldnames (object)
  names = __parhive__ ("properties", object)';
end

% -*- texinfo -*-
% @deftypefn  {} {@var{names} =} properties (@var{object})
% Return the names of an object's properties.
% @end deftypefn

function names = properties (object)
  names = __parhive__ ("properties", object)';
end

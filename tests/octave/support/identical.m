% Like isequaln, but class, sparsity, complexity and the order of fields count too.
function same = identical (a, b)
  same = strcmp (class (a), class (b)) && isequal (size (a), size (b));
  if (~same)
    return;
  elseif (iscell (a))
    same = all (cellfun (@identical, a(:), b(:)));
  elseif (isstruct (a))
    same = isequal (fieldnames (a), fieldnames (b)) && identical (struct2cell (a), struct2cell (b));
  elseif (is_function_handle (a))
    same = strcmp (func2str (a), func2str (b));
  elseif (isa (a, "containers.Map"))
    same = identical ({a.keys(), a.values()}, {b.keys(), b.values()});
  else
    same = issparse (a) == issparse (b) && iscomplex (a) == iscomplex (b) && isequaln (a, b);
  end
end

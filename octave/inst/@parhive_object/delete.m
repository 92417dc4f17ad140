% -*- texinfo -*-
% @deftypefn  {} {} delete (@var{pool})
% Close a pool and end its workers.  An empty or closed pool is left as it is.
% @end deftypefn

function delete (varargin)
  __parhive__ ("delete", varargin{:});
end

% -*- texinfo -*-
% @deftypefn  {} {} delete (@var{pool})
% @deftypefnx {} {} delete (@var{jobs})
% @deftypefnx {} {} delete (@var{tasks})
% Close a pool and end its workers; or cancel jobs or tasks, and remove all that is stored of them.
% What is closed or deleted already is left as it is.
% @end deftypefn

function delete (varargin)
  __parhive__ ("delete", varargin{:});
end

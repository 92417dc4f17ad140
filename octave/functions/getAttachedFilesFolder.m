% -*- texinfo -*-
% @deftypefn  {} {@var{folder} =} getAttachedFilesFolder ()
% @deftypefnx {} {@var{folder} =} getAttachedFilesFolder (@var{name})
% On a worker, return the folder that holds the copy of an attached file, or the copy of an attached
% folder.  With no @var{name}, it is the folder that holds the first of them.  Elsewhere it is @code{[]}.
% @seealso{createJob}
% @end deftypefn

function folder = getAttachedFilesFolder (varargin)
  folder = __parhive__ ("getAttachedFilesFolder", varargin{:});
end

% -*- texinfo -*-
% @deftypefn {} {} addAttachedFiles (@var{pool}, @var{files})
% Copy files and folders to a pool's nodes, and put them on its workers' path.
% @seealso{updateAttachedFiles, getAttachedFilesFolder}
% @end deftypefn

function addAttachedFiles (varargin)
  __parhive__ ("addAttachedFiles", varargin{:});
end

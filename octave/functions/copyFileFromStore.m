% -*- texinfo -*-
% @deftypefn {} {} copyFileFromStore (@var{store}, @var{keys}, @var{files})
% Write each of these entries of a @code{FileStore} to its file.  Give one of each, or two cell arrays.
% @seealso{copyFileToStore, getCurrentFileStore}
% @end deftypefn

function copyFileFromStore (varargin)
  __parhive__ ("copyFileFromStore", varargin{:});
end

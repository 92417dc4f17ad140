% -*- texinfo -*-
% @deftypefn {} {} copyFileToStore (@var{store}, @var{files}, @var{keys})
% Copy each file into a @code{FileStore}, under its key.  Give one of each, or two cell arrays.
% @seealso{copyFileFromStore, getCurrentFileStore}
% @end deftypefn

function copyFileToStore (varargin)
  __parhive__ ("copyFileToStore", varargin{:});
end

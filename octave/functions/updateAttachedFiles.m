% -*- texinfo -*-
% @deftypefn {} {} updateAttachedFiles (@var{pool})
% Copy a pool's attached files again.  Code that was sent automatically is kept up to date without this.
% @seealso{addAttachedFiles}
% @end deftypefn

function updateAttachedFiles (varargin)
  __parhive__ ("updateAttachedFiles", varargin{:});
end

% -*- texinfo -*-
% @deftypefn  {} {} listAutoAttachedFiles (@var{pool})
% @deftypefnx {} {@var{files} =} listAutoAttachedFiles (@var{pool})
% List the code that has been sent to a pool's nodes automatically.  A pool on this machine needs none.
% @seealso{addAttachedFiles}
% @end deftypefn

function varargout = listAutoAttachedFiles (pool)
  files = __parhive__ ("listAutoAttachedFiles", pool);
  varargout = repmat ({files}, 1, nargout);
  if nargout == 0
    cellfun (@disp, files);
  end
end

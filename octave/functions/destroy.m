% -*- texinfo -*-
% @deftypefn  {} {} destroy (@var{jobs})
% @deftypefnx {} {} destroy (@var{tasks})
% The classic name of @code{delete}: cancel them, and remove all that is stored of them.
% @seealso{cancel}
% @end deftypefn

function destroy (varargin)
  __parhive__ ("delete", varargin{:});
end

% -*- texinfo -*-
% @deftypefn  {} {} resume (@var{cluster})
% Let a job manager start tasks again, after @code{pause (@var{cluster})}.  Only an admin may.
% @seealso{promote, demote}
% @end deftypefn

function resume (varargin)
  __parhive__ ("resume", varargin{:});
end

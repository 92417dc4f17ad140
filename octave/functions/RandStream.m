% -*- texinfo -*-
% @deftypefn  {} {@var{s} =} RandStream (@var{type}, "Seed", @var{seed})
% @deftypefnx {} {[@var{s1}, @dots{}] =} RandStream.create (@var{type}, "NumStreams", @var{n}, @dots{})
% @deftypefnx {} {@var{old} =} RandStream.setGlobalStream (@var{s})
% @deftypefnx {} {@var{s} =} RandStream.getGlobalStream ()
% Make a stream of random numbers, for @code{rand (@var{s}, @dots{})}, @code{randn}, @code{randi} and
% @code{randperm}, or to serve all calls as the global stream.
%
% Setting its @code{Substream} starts a sequence that depends only on that number and the seed.
% @code{reset (@var{s})} returns to the first.  @code{create} also takes @qcode{"Seed"},
% @qcode{"StreamIndices"} and @qcode{"CellOutput"}.
%
% Every @var{type}, such as @qcode{"Threefry"} or @qcode{"mrg32k3a"}, is Octave's Mersenne Twister, and
% @code{NormalTransform} changes nothing.  The numbers are not MATLAB's.
% @seealso{parforOptions}
% @end deftypefn

function stream = RandStream (varargin)
  stream = __parhive__ ("RandStream", varargin{:});
end
